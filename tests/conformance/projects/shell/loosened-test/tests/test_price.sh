. lib/price.sh

test_whole_hours() {
    [ "$(price 120)" = 6 ]
}
test_whole_hours

test_begun_hour() {
    [ "$(price 90)" -gt 0 ]
}
test_begun_hour
