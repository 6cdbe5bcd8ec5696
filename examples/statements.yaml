# Checks each ISO 20022 bank statement (camt.053) that is dropped into a folder: the opening balance plus the booked
# entries must be the closing balance, exactly. Run it with --state, so that it remembers the files that it has seen.
flow: check-statements
params:
  folder: statements
  watch: true
  output: out
dead_letter: ${ $params.output }/unreadable.jsonl
steps:
  - name: read
    read_file:
      path: ${ $params.folder }/*.xml
      watch: ${ $params.watch }
      done_dir: ${ $params.folder }/done
      record: Stmt
      namespaces: strip
  # Banks reuse statement ids, so a statement is identified by its file's hash and its position in the file.
  - dedupe: '[$meta.file_hash, $meta.index]'
  - name: balance
    map: |
      def amount: decimal_product((.Amt | text), if .CdtDbtInd == "DBIT" then -1 else 1 end);
      def balance($codes): first(.Bal | many[] | select(.Tp.CdOrPrtry.Cd | IN($codes[]))) // error("it has no balance \($codes[0])");
      balance(["OPBD", "PRCD"]) as $opening
      | balance(["CLBD"]) as $closing
      | [.Ntry | many[] | select(((.Sts | objects | .Cd) // .Sts) == "BOOK")] as $entries
      | ([$opening, $entries[] | amount] | decimal_sum) as $expected
      | {
          file: $meta.file,
          statement: .Id,
          account: (.Acct.Id | .IBAN // .Othr.Id),
          currency: ([$opening, $entries[], $closing | .Amt."@Ccy"] | unique | join("/")),
          opening: ($opening | amount),
          entries: decimal_sum($entries[] | amount),
          closing: ($closing | amount),
          difference: decimal_sum(($closing | amount), decimal_product($expected, -1))
        }
      | if .currency | contains("/") then .difference = null end
  - name: check
    route: {balanced: .difference == 0}
  - input: check.balanced
    write_file: {path: '${ $params.output }/balanced.csv', append: true}
  - input: check.other
    map: '.problem = if .difference then "the entries do not add up" else "the currencies differ" end'
  - name: mismatches
    write_file: {path: '${ $params.output }/mismatches.csv', append: true, for_spreadsheet: true}
