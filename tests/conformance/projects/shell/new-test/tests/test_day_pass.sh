. lib/price.sh

test_day_pass() {
    [ "$(day_pass 2)" = 40 ]
}
test_day_pass
