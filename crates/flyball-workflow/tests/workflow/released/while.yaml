document: {dsl: 1.0.3, namespace: released, name: while, version: 1.0.0}
do:
  - each:
      for: {in: '[1, 2]'}
      while: $index == 0 or ($ENV.REPAIRED // error("broken"))
      do:
        - add: {set: '${ {items: (.items + [$item])} }'}
