document: {dsl: 1.0.3, namespace: released, name: call, version: 1.0.0}
do:
  - all:
      fork:
        branches:
          - succeeds: {run: {shell: {command: sleep 1; echo early}}}
          - fails:
              try:
                - exit: {run: {shell: {command: sleep 1; exit 3}}}
              catch:
                do:
                  - report: {set: '${ $error.status }'}
          - blocks: {run: {shell: {command: sleep 4}}, metadata: {yield: false}}
