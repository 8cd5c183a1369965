-- Protobuf's wire format, in hexadecimal, since DuckDB's aggregates join text but not bytes.
-- Integers are BIGINTs that hold the 64 bits.
CREATE MACRO _byte(value) AS if(value < 16, '0' || hex(value), hex(value));

-- The low 28 bits as four bytes of seven, least significant first.
CREATE MACRO _septets(value) AS
((value & 127) << 24) | ((value & 16256) << 9) | ((value >> 6) & 32512) | ((value >> 21) & 127);

-- Those four bytes, when more follow.
CREATE MACRO _leading(value) AS hex(_septets(value) | '0x80808080'::BIGINT);

CREATE MACRO _short_varint(value) AS CASE
    WHEN value < 1 << 7 THEN _byte(value)
    WHEN value < 1 << 14 THEN hex((_septets(value) >> 16) | '0x8000'::BIGINT)
    WHEN value < 1 << 21 THEN hex((_septets(value) >> 8) | '0x808000'::BIGINT)
    ELSE hex(_septets(value) | '0x80808000'::BIGINT)
END;

CREATE MACRO _varint(value) AS CASE
    WHEN value >> 28 = 0 THEN _short_varint(value)
    WHEN value >> 56 = 0 THEN _leading(value) || _short_varint(value >> 28)
    ELSE concat(
        _leading(value), _leading(value >> 28), _byte((value >> 56) & 255), if(value < 0, '01', '')
    )
END;

CREATE MACRO _varint_size(value) AS CASE
    WHEN value < 0 THEN 10
    ELSE 1 + (length(bin(value)) - 1) // 7
END;

CREATE MACRO _fixed64(bits) AS
regexp_replace(lpad(hex(bits), 16, '0'), repeat('(..)', 8), '\8\7\6\5\4\3\2\1');

CREATE MACRO _sized(digits) AS _varint(strlen(digits) // 2) || digits;

-- The value of an XStat that is a number.
CREATE MACRO _number(value_type, bits) AS CASE
    WHEN value_type = 'double' THEN $XSTAT_DOUBLE_VALUE || _fixed64(bits)
    ELSE CASE value_type
        WHEN 'int64' THEN $XSTAT_INT64_VALUE
        WHEN 'uint64' THEN $XSTAT_UINT64_VALUE
        WHEN 'ref' THEN $XSTAT_REF_VALUE
    END || _varint(bits)
END;
