document: {dsl: 1.0.3, namespace: released, name: foreach, version: 1.0.0}
do:
  - first: {emit: {event: {with: {type: paid, data: 1}}}}
  - second: {emit: {event: {with: {type: paid, data: 2}}}}
  - gather:
      listen:
        to:
          any: [with: {type: paid}]
          until: {one: {with: {type: packed}}}
      foreach:
        do:
          - pause: {if: $index == 1, wait: PT1H}
          - scale: {set: '${ $item * 10 }'}
