price() {
    hours=$(($1 / 60))
    echo $((hours * 3))
}
