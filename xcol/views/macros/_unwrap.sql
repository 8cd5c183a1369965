-- Takes off one layer of jvp(...) and transpose(...).
(path) AS regexp_replace(path, '\b(?:jvp|transpose)\(((?:[^()]|\([^()]*\))*)\)', '\1', 'g')
