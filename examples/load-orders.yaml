# Streams XML orders into two tables. Both are upserts, so neither a repeated order nor a rerun after a crash adds a row.
flow: load-orders
params:
  input: out/orders.xml
  database: sqlite:shop.db
steps:
  - read_file: {path: '${ $params.input }', record: order}
  - name: shape
    map: |
      (."@id" | tonumber) as $id
      | (.line | many) as $lines
      | {
          order: {id: $id, customer, total: ($lines | map([.quantity, .price] | decimal_product) | decimal_sum | decimal_round(2))},
          lines: [$lines | to_entries[] | {order_id: $id, line: (.key + 1)} + (.value | {sku: ."@sku", quantity, price})]
        }
  - name: orders
    write_sql: {table: orders, database: '${ $params.database }', rows: '[.order]', upsert_on: id}
  - name: lines
    write_sql: {table: order_lines, database: '${ $params.database }', rows: .lines, upsert_on: [order_id, line]}
