document: {dsl: 1.0.3, namespace: released, name: fork, version: 1.0.0}
do:
  - both:
      fork:
        branches:
          - quick: {set: {branch: quick}}
          - slow:
              do:
                - pause: {wait: PT1H}
                - name: {set: {branch: slow}}
