params: {prefix: unset}
steps:
  - read_file: {path: in/*.jsonl, watch: true, settle: 10ms, done_dir: done}
  - dedupe: .id
  - scope: {file: label.yaml, params: {prefix: '${ $params.prefix }'}}
  - write_file: out.jsonl
