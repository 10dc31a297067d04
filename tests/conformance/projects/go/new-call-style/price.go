package garage

type Stay struct{ Minutes int }

func Price(stay Stay) int {
	hours := (stay.Minutes + 59) / 60
	return hours * 3
}
