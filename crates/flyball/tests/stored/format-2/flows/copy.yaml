steps:
  - read_file: orders.csv
  - throttle: 20/s
  - map: '{n: (.n | tonumber), by: $ENV.RELEASE}'
  - write_file: copy/csv/out.csv
  - write_file: copy/json/out.json
  - write_file: {path: copy/appended/out.jsonl, append: true}
