. lib/price.sh

test_whole_hours() {
    [ "$(price 120)" = 6 ]
}
test_whole_hours

test_part_of_an_hour() {
    [ "$(price 90)" = 6 ]
}
test_part_of_an_hour
