"""The searches for records that are made from readings: stations, periods and modes."""
