. lib/sign.sh

test_sign() {
    [ "$(sign)" = "$(cat expected/sign.txt)" ]
}
test_sign
