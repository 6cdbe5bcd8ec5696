# Reads `+ ID` and `- ID` as process groups start and end. When its input ends, it kills those that are left.
trap '' HUP INT TERM
while read -r change id; do
    if [ "$change" = + ]; then eval "group_$id=1"; else unset "group_$id"; fi
done

# A descendant may have a group of its own, as under `timeout`. It can only be found while its parent lives.
collect() {
    targets="$targets -$1 $1"
    for list in /proc/"$1"/task/*/children; do
        children=
        read -r children <"$list"
        for child in $children; do collect "$child"; done
    done
}
targets=
for variable in $(set); do
    case $variable in group_*)
        name=${variable%%=*}
        collect "${name#group_}"
    esac
done
[ -z "$targets" ] || kill -s KILL -- $targets
