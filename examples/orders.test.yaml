# flyball test examples/orders.yaml
cases:
  - name: large and small orders part ways, and cancelled ones go nowhere
    params: {large: 1000}
    input:
      - {id: 1, status: new, customer: {name: Red Haulage, country: GB}, items: [{qty: 2, price: 600}]}
      - {id: 2, status: new, customer: {name: Red Haulage, country: GB}, items: [{qty: 1, price: 1000}]}
      - {id: 3, status: cancelled}
    expect:
      large: [{id: 1, customer: Red Haulage, country: GB, total: 1200}]
      small: [{id: 2, customer: Red Haulage, country: GB, total: 1000}]

  - name: an order without items is set aside
    input: [{id: 4, status: new}]
    expect:
      dead_letter: [{step: price, error: {type: expression}}]
