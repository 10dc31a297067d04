. lib/price.sh

test_day_pass() {
    day_pass 2
}
test_day_pass
