package garage

func Price(minutes int) int {
	hours := minutes / 60
	if minutes%60 > 0 {
		hours++
	}
	return hours * 3
}
