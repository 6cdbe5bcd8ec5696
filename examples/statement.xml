<?xml version="1.0" encoding="UTF-8"?>
<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.08">
  <BkToCstmrStmt>
    <GrpHdr><MsgId>SAMPLE-1</MsgId><CreDtTm>2026-03-05T06:00:00Z</CreDtTm></GrpHdr>
    <Stmt>
      <Id>2026-03-02</Id>
      <Acct><Id><Othr><Id>0001234567</Id></Othr></Id></Acct>
      <Bal>
        <Tp><CdOrPrtry><Cd>OPBD</Cd></CdOrPrtry></Tp>
        <Amt Ccy="EUR">0.10</Amt><CdtDbtInd>CRDT</CdtDbtInd>
        <Dt><Dt>2026-03-02</Dt></Dt>
      </Bal>
      <Bal>
        <Tp><CdOrPrtry><Cd>CLBD</Cd></CdOrPrtry></Tp>
        <Amt Ccy="EUR">0.30</Amt><CdtDbtInd>CRDT</CdtDbtInd>
        <Dt><Dt>2026-03-02</Dt></Dt>
      </Bal>
      <Ntry>
        <Amt Ccy="EUR">0.20</Amt><CdtDbtInd>CRDT</CdtDbtInd><Sts><Cd>BOOK</Cd></Sts>
        <BkTxCd><Prtry><Cd>NTRF</Cd></Prtry></BkTxCd>
      </Ntry>
      <Ntry>
        <Amt Ccy="EUR">500.00</Amt><CdtDbtInd>CRDT</CdtDbtInd><Sts><Cd>PDNG</Cd></Sts>
        <BkTxCd><Prtry><Cd>NTRF</Cd></Prtry></BkTxCd>
      </Ntry>
    </Stmt>
    <Stmt>
      <Id>2026-03-03</Id>
      <Acct><Id><Othr><Id>0001234567</Id></Othr></Id></Acct>
      <Bal>
        <Tp><CdOrPrtry><Cd>OPBD</Cd></CdOrPrtry></Tp>
        <Amt Ccy="EUR">0.30</Amt><CdtDbtInd>CRDT</CdtDbtInd>
        <Dt><Dt>2026-03-03</Dt></Dt>
      </Bal>
      <Bal>
        <Tp><CdOrPrtry><Cd>CLBD</Cd></CdOrPrtry></Tp>
        <Amt Ccy="EUR">120.24</Amt><CdtDbtInd>DBIT</CdtDbtInd>
        <Dt><Dt>2026-03-03</Dt></Dt>
      </Bal>
      <Ntry>
        <Amt Ccy="EUR">120.55</Amt><CdtDbtInd>DBIT</CdtDbtInd><Sts><Cd>BOOK</Cd></Sts>
        <BkTxCd><Prtry><Cd>NTRF</Cd></Prtry></BkTxCd>
      </Ntry>
    </Stmt>
    <Stmt>
      <Id>2026-03-04</Id>
      <Acct><Id><Othr><Id>0001234567</Id></Othr></Id></Acct>
      <Bal>
        <Tp><CdOrPrtry><Cd>OPBD</Cd></CdOrPrtry></Tp>
        <Amt Ccy="EUR">120.24</Amt><CdtDbtInd>DBIT</CdtDbtInd>
        <Dt><Dt>2026-03-04</Dt></Dt>
      </Bal>
      <Bal>
        <Tp><CdOrPrtry><Cd>CLBD</Cd></CdOrPrtry></Tp>
        <Amt Ccy="EUR">120.24</Amt><CdtDbtInd>DBIT</CdtDbtInd>
        <Dt><Dt>2026-03-04</Dt></Dt>
      </Bal>
    </Stmt>
  </BkToCstmrStmt>
</Document>
