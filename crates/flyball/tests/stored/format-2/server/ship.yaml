document: {dsl: 1.0.3, namespace: stored, name: ship, version: 1.0.0}
schedule:
  on:
    all:
      - {with: {type: paid}, correlate: {order: {from: .data.order}}}
      - {with: {type: packed}, correlate: {order: {from: .data.order}}}
do:
  - ship: {set: '${ map(.by) }'}
