//! Policy and the pure decision function.
