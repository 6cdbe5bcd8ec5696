# Looks up each order's customer in a slow service, as many at once as it can take.
# Start the service first: python3 examples/service.py
flow: enrich-orders
params:
  service: http://127.0.0.1:8080
  input: examples/orders.jsonl
  output: out
dead_letter: ${ $params.output }/rejected.jsonl
steps:
  - read_file: ${ $params.input }
  - name: look-up
    call_http:
      url: ${ $params.service }/customers/${ .customer.id }
      into: profile
    retry: {attempts: 5, delay: 100ms}
  - map: '{id, customer: .customer.name, tier: .profile.tier}'
  - write_file: ${ $params.output }/tiers.csv
