document: {dsl: 1.0.3, namespace: released, name: for, version: 1.0.0}
do:
  - each:
      for: {in: '[range(2000)]'}
      while: $index < 3
      do:
        - pause: {if: $index == 1, wait: PT1H}
        - add: {set: '${ {items: (.items + [$item])} }'}
