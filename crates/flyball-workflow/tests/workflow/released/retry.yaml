document: {dsl: 1.0.3, namespace: released, name: retry, version: 1.0.0}
do:
  - attempt:
      try:
        - fail: {raise: {error: {type: broken, status: 500}}}
      catch:
        retry: {delay: PT1H, limit: {attempt: {count: 1}}}
        do:
          - report: {set: '${ $error.type }'}
