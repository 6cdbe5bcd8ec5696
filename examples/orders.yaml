# Prices each order, then writes the large ones as JSON Lines and the rest as a table.
flow: price-orders
params:
  input: examples/orders.jsonl
  output: out
  large: 100000 # in cents
dead_letter: ${ $params.output }/rejected.jsonl
steps:
  - name: read
    read_file: ${ $params.input }
  - name: live
    filter: .status != "cancelled"
  - name: price
    map: |
      {
        id,
        customer: .customer.name,
        country: .customer.country,
        total: (.items | map(.qty * .price) | add)
      }
  - name: size
    route:
      large: .total > $params.large
  - name: large
    input: size.large
    write_file: ${ $params.output }/large.jsonl
  - name: small
    input: size.other
    write_file: ${ $params.output }/small.csv
