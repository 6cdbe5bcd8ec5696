# Follows the `next` links of an API, and prints each order of each page.
# Start the service first: python3 examples/service.py
flow: all-pages
params:
  service: http://127.0.0.1:8080
steps:
  - generate: 1
  - map: $params.service + "/orders"
  - call_http: ${ . }
    repeat: .next
    retry: 3
  - map: .orders[]
  - write_file: '-'
