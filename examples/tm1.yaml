# Runs the processes of a RushTI task file through TM1's REST API. `python3 examples/tm1.py` stands in for TM1.
params:
  tm1: http://127.0.0.1:8010
  instance: finance
  tasks: examples/tm1-tasks.txt
steps:
  - read_file: {path: '${ $params.tasks }', format: rushti}
  - name: processes
    task_graph:
      max_parallel: 4
      steps:
        - map: |
            if .process and .instance == $params.instance then .
            else error("this flow runs only processes on `\($params.instance)`") end
        - call_http:
            url: ${ $params.tm1 }/api/v1/Processes('${ .process | gsub("'"; "''") }')/tm1.ExecuteWithReturn
            headers:
              Authorization: Basic ${ $ENV.TM1_LOGIN // "admin:" | @base64 }
            body:
              Parameters: '${ .parameters | to_entries | map({Name: .key, Value: .value}) }'
            into: answer
          synchronized: ${ .parameters.pCube }
          timeout: 4h
        # TM1 answers 201 even if the process has aborted.
        - map: |
            .answer.ProcessExecuteStatusCode as $code
            | if $code == "CompletedSuccessfully" or (.succeed_on_minor_errors and $code == "HasMinorErrors") then $code
              else error("\(.process): \($code)") end
  - split: .
  - map: '{id, result}'
  - write_file: '-'
