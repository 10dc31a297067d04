price() {
    hours=$((($1 + 59) / 60))
    echo $((hours * 3))
}
