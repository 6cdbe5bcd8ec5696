steps:
  - name: source
    read_file: {path: held/*.jsonl, watch: true, settle: 10ms}
  - name: triples
    aggregate: {key: .shop, size: 3}
  - map: map(.n)
  - write_file: triples.jsonl
  - input: source
    aggregate: {within: 1h}
  - map: map(.n)
  - write_file: hourly.jsonl
  - input: source
    resequence: .n
  - map: '[.n, $meta.file, $meta.line]'
  - write_file: ordered.jsonl
