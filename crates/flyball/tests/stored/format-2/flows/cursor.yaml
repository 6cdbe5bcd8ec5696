steps:
  - name: by-id
    read_sql: {query: select * from orders order by id, database: 'sqlite:shop.db', cursor: id}
  - map: .id
  - write_file: by-id.jsonl
  - read_sql: {query: select * from orders order by id, database: 'sqlite:shop.db', cursor: placed}
  - map: .id
  - write_file: by-time.jsonl
