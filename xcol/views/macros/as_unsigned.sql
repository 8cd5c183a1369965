-- The same 64 bits, read as unsigned.
(bits) AS bits::BIGINT::BIT::UBIGINT
