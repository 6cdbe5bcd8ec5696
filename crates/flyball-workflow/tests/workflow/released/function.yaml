document: {dsl: 1.0.3, namespace: released, name: function, version: 1.0.0}
use:
  functions:
    later:
      do:
        - pause: {wait: PT1H}
        - greet: {set: '${ "Hello, " + .name }'}
do:
  - invoke: {call: later, with: {name: Ada}}
