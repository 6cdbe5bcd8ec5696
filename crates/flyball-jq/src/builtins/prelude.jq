# A definition that starts a line is a standard function. They may come in any order.
# The compiler inlines them, so each costs no more than its body.

# Choosing
def not: if . then false else true end;
def select(wanted): if wanted then . else empty end;
def values: select(. != null);
def nulls: select(. == null);
def booleans: select(type == "boolean");
def numbers: select(type == "number");
def strings: select(type == "string");
def arrays: select(type == "array");
def objects: select(type == "object");
def iterables: select(type == "array" or type == "object");
def scalars: select(type != "array" and type != "object");
def finites: select(isfinite);
def normals: select(isnormal);

# Asking
def isempty(results): first((results | false), true);
def any(results; holds): first((results | select(holds) | true), false);
def any(holds): any(.[]; holds);
def any: any(.);
def all(results; holds): first((results | select(holds | not) | false), true);
def all(holds): all(.[]; holds);
def all: all(.);
def IN(candidates): any(candidates == .; .);
def IN(results; candidates): any(results == candidates; .);
def in(container): . as $key | container | has($key);
def inside(whole): . as $part | whole | contains($part);

# Lists and objects
def map(change): [.[] | change];
def map_values(change): .[] |= change;
def with_entries(change): to_entries | map(change) | from_entries;
def add: add(.[]);
def first: .[0];
def last: .[-1];
def nth($position): .[$position];
def index($part): indices($part)[0];
def rindex($part): indices($part)[-1:][0];
def transpose: (map(length) | max // 0) as $width | [range($width) as $column | map(.[$column])];
def combinations:
  def extend($chosen): if length == 0 then $chosen else .[0][] as $next | .[1:] | extend($chosen + [$next]) end;
  extend([]);
def combinations(count): . as $choices | [range(count) | $choices] | combinations;
def walk(change):
  def visit: if type == "array" then map(visit) elif type == "object" then .[] |= visit end | change;
  visit;
def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);
def JOIN($table; rows; key): rows | [., $table[key]];
def JOIN($table; rows; key; combine): JOIN($table; rows; key) | combine;
def JOIN($table; key): [JOIN($table; .[]; key)];

# Strings
def trimstr($affix): ltrimstr($affix) | rtrimstr($affix);

# Regexes. The functions that start with `_` take operands that are variables or constants.
def test($regex): _test($regex);
def test(regex; $flags): regex as $regex | _test($regex; $flags);
def match($regex): _match($regex);
def match(regex; $flags): regex as $regex | _match($regex; $flags);
def capture($regex): _capture($regex);
def capture(regex; $flags): regex as $regex | _capture($regex; $flags);
def scan($regex): _scan($regex; "g");
def scan($regex; $flags): ("g" + $flags) as $flags | _scan($regex; $flags);
def split($regex; $flags): ($flags + "g") as $flags | _split($regex; $flags);
def splits($regex): _split($regex; "g")[];
def splits($regex; $flags): split($regex; $flags)[];
def sub($regex; replacement): _replace($regex; ""; replacement);
def sub($regex; replacement; $flags): _replace($regex; $flags; replacement);
def gsub($regex; replacement): _replace($regex; "g"; replacement);
def gsub($regex; replacement; flags): sub($regex; replacement; flags + "g");

# Dates
def todate: strftime("%Y-%m-%dT%H:%M:%SZ");
def todateiso8601: todate;
def fromdate: _from_rfc3339 // (
  strptime("%Y-%m-%dT%H:%M:%SZ") as $parts
  | if ($parts | mktime | gmtime | .[2]) == $parts[2] then $parts | mktime else "date \"\(.)\" does not exist" | error end);
def fromdateiso8601: fromdate;

# Loops
def range($end): _range(0; $end);
def range($start; $end): _range($start; $end);
def range($start; $end; $step): _range($start; $end; $step);
def nth($position; results):
  if $position < 0 then error("nth doesn't support negative indices") else first(skip($position; results)) end;
def repeat(results): def again: results, again; again;
def until(done; next): def round: if done then . else next | round end; round;
def while(holds; next): def round: select(holds) | ., (next | round); round;
def recurse(children): def visit: ., (children | visit); visit;
def recurse(children; wanted): recurse(children | select(wanted));

# Paths and streams
def paths: path(.[]? | ..);
def paths(wanted): path(.. | select(wanted)) | select(length > 0);
def pick(parts): . as $whole | reduce path(parts) as $path (null; setpath($path; $whole | getpath($path)));
def truncate_stream(events): . as $levels | null | events | select(.[0] | length > $levels) | .[0] |= .[$levels:];
def fromstream(events):
  foreach events as $event (null;
    if .complete then null end
    | if $event | length == 2
      then setpath(["value"] + $event[0]; $event[1]) | .complete = ($event[0] | length == 0)
      else .complete = ($event[0] | length == 1)
      end;
    select(.complete).value);

# The world outside
def error(reason): reason | error;
def halt_error: halt_error(5);
def debug(notes): (notes | debug | empty), .;
def input: error("break");
def inputs: empty;
def input_filename: null;
def input_line_number: 0;
def have_decnum: true;
def have_literal_numbers: true;
def get_search_list: [];
def get_jq_origin: null;
def get_prog_origin: null;
def modulemeta:
  error(if type == "string" then "module not found: \(.)" else "modulemeta input module name must be a string" end);

# Flyball's own
def many: if type == "array" then . elif . == null then [] else [.] end;
def text: if type == "object" then .["#text"] elif type == "array" then error("`text` needs one element, not several; use `many | map(text)`") else . end;
def decimal_sum(amounts): [amounts] | decimal_sum;
def decimal_product(amounts): [amounts] | decimal_product;
