document: {dsl: 1.0.3, namespace: stored, name: retry, version: 1.0.0}
do:
  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}
  - guarded:
      try:
        - fail: {run: {shell: {command: 'echo attempt >> attempts; exit 3'}}}
      catch:
        retry: {delay: PT1H, backoff: {exponential: {}}, limit: {attempt: {count: 1}}}
        do:
          - end: {set: {gave_up: '${ $error.instance }', order: '${ $workflow.input.order }'}}
