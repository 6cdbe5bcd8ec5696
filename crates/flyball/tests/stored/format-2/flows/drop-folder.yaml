steps:
  - read_file: {path: drop/*.csv, watch: true, settle: 10ms}
  - throttle: 20/s
  - map: '{n: (.n | tonumber), by: $ENV.RELEASE}'
  - write_file: dropped.jsonl
