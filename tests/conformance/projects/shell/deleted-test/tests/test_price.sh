. lib/price.sh

test_whole_hours() {
    [ "$(price 120)" = 6 ]
}
test_whole_hours
