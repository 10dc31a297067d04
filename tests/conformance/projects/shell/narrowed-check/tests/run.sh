for file in tests/test_sign*.sh; do
    sh -e "$file" || exit 1
done
