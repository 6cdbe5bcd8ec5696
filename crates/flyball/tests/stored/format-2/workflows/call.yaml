document: {dsl: 1.0.3, namespace: stored, name: call, version: 1.0.0}
use: {secrets: [service]}
do:
  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}
  - charge:
      call: http
      with: {method: post, endpoint: '${ $secrets.service + "/charge" }', body: '${ . }'}
