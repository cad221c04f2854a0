"""What is learned: the jobs that workers run and the methods behind them."""
