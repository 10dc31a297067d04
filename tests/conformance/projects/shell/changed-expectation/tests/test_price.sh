. lib/price.sh

test_whole_hours() {
    [ "$(price 120)" = 8 ]
}
test_whole_hours

test_begun_hour() {
    [ "$(price 90)" = 8 ]
}
test_begun_hour
