# Loads 12 months into 3 targets, then consolidates. With --state, a rerun repeats only the loads that failed.
params:
  year: 2026
  broken: none    # a load to fail, as in sales-2026-7
steps:
  - generate: 1
  - split: '[range(1; 13) as $month | ("sales", "stock", "ledger") | {target: ., period: "\($params.year)-\($month)"}]'
  - name: load
    run:
      command:
        - sh
        - -c
        - 'test "$1-$2" != "$3" && mkdir -p out && echo "$2" >> "out/$1.txt"'
        - sh
        - ${ .target }
        - ${ .period }
        - ${ $params.broken }
      into: result
    concurrency: 4
    synchronized: ${ .target }
    once: '[.target, .period]'
  - join: {}
  - name: consolidate
    map: '{loads: length, targets: (map(.target) | unique)}'
  - write_file: '-'
