document: {dsl: 1.0.3, namespace: stored, name: fork, version: 1.0.0}
do:
  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}
  - both:
      fork:
        branches:
          - left: {listen: {to: {one: {with: {type: left}}}}}
          - right: {listen: {to: {one: {with: {type: right}}}}}
