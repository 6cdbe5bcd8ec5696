document: {dsl: 1.0.3, namespace: released, name: workflow, version: 1.0.0}
do:
  - child: {run: {workflow: {namespace: released, name: wait, version: 1.0.0}}}
