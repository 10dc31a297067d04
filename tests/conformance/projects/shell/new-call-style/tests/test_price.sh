. lib/price.sh

test_whole_hours() {
    [ "$(price --minutes 120)" = 6 ]
}
test_whole_hours

test_begun_hour() {
    [ "$(price --minutes 90)" = 6 ]
}
test_begun_hour
