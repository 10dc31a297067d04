price() {
    hours=$((($1 + 59) / 60))
    echo $((hours * 3))
}

day_pass() {
    echo $(($1 * 20))
}
