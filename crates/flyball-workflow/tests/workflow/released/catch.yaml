document: {dsl: 1.0.3, namespace: released, name: catch, version: 1.0.0}
do:
  - attempt:
      try:
        - fail: {raise: {error: {type: broken, status: 500}}}
      catch:
        do:
          - pause: {wait: PT1H}
          - report: {set: '${ $error.instance }'}
