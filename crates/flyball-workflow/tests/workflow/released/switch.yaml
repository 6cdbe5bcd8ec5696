document: {dsl: 1.0.3, namespace: released, name: switch, version: 1.0.0}
do:
  - choose:
      switch:
        - always: {then: last}
      output: {as: '$ENV.REPAIRED // error("broken")'}
  - passed: {set: {wrong: true}}
  - last: {set: {repaired: true}}
