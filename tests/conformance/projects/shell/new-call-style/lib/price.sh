price() {
    [ "$1" = --minutes ] || return 2
    hours=$((($2 + 59) / 60))
    echo $((hours * 3))
}
