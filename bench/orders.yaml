params: {input: orders.jsonl, output: out.jsonl}
steps:
  - read_file: ${ $params.input }
  - filter: .status != "cancelled"
  - map: '{id, customer: .customer.id, country: .customer.country, total: (.items | map(.qty * .price) | add)}'
  - write_file: ${ $params.output }
