flow: load
steps:
  - read_file: in.jsonl
  - name: unique
    dedupe: .key
  - name: send
    run: [sh, -c, 'echo "$0"', '${ .text }']
    once: .batch
  - map: .stdout
  - write_file: '-'
