-- One row for each HLO program, with its id.
SELECT trace, program_id, hlo_module
FROM _programs JOIN _program_ids USING (trace, plane_index, metadata_id)
