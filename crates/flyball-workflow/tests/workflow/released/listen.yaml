document: {dsl: 1.0.3, namespace: released, name: listen, version: 1.0.0}
do:
  - send: {emit: {event: {with: {type: paid, data: {order: 7, shop: a}}}}}
  - gather:
      listen:
        to:
          all:
            - with: {type: paid}
              correlate: {order: {from: .data.order}}
            - with: {type: packed}
              correlate: {order: {from: .data.order}, shop: {from: .data.shop, expect: a}}
