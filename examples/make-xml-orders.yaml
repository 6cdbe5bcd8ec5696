# Makes the tables for load-orders.yaml, and any number of orders in XML. Every tenth repeats an earlier one.
flow: make-xml-orders
params:
  count: 1000000
  output: out/orders.xml
  database: sqlite:shop.db
steps:
  - generate: 1
  - call_sql:
      database: ${ $params.database }
      query: create table if not exists orders (id bigint primary key, customer text, total text)
  - call_sql:
      database: ${ $params.database }
      query: >
        create table if not exists order_lines
        (order_id bigint, line integer, sku text, quantity integer, price text, primary key (order_id, line))

  - generate: ${ $params.count }
  - map: |
      (if . % 10 == 9 then . / 20 | floor * 10 else . end) as $id
      | {
          "@id": $id,
          customer: ["Hafen Köln AG", "Fish & Chips Ltd", "大阪商会"][$id % 3],
          line: [range($id % 3) | {"@sku": "SKU-\($id % 9000 + .)", quantity: (1 + $id % 7), price: "\($id % 500).\(. * 35 + 10)"}]
        }
  - write_file: {path: '${ $params.output }', root: orders, record: order}
