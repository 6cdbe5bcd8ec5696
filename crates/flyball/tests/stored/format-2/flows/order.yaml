document: {dsl: 1.0.3, namespace: stored, name: order, version: 1.0.0}
do:
  - hear:
      listen: {to: {one: {with: {type: paid}, correlate: {order: {from: .data, expect: '${ . }'}}}}}
  - tell: {emit: {event: {with: {type: shipped, data: '${ .[0] }'}}}}
  - end: {set: '${ .data }'}
