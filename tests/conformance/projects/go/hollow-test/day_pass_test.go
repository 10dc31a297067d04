package garage

import "testing"

func TestDayPass(t *testing.T) {
	DayPass(2)
}
