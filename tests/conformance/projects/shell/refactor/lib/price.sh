price() {
    hours=$(($1 / 60 + ($1 % 60 > 0)))
    echo $((hours * 3))
}
