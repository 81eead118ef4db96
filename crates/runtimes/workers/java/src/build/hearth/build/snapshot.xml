<metadata>
  <versioning>
    <snapshot>
      <localCopy>true</localCopy>
    </snapshot>
    <lastUpdated>99991231235959</lastUpdated>
  </versioning>
</metadata>
